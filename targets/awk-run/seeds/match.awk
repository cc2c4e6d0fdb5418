/pear/ { if (NF > 0) print $1 }
