set total 4
if {$total > 2} {incr total}
