proc greet {name} {return "hi $name"}
set line [greet you]
