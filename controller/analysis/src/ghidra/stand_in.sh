#!/bin/sh
# Takes the place of analyzeHeadless in tests: notes its arguments, then does what the test wrote.
echo "$@" > arguments
. ../behaviour.sh
