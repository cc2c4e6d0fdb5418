a = 3
b = a * 2 + 1
b
