# source: original-awk
bison -d awkgram.y
clang maketab.c -o maketab
./maketab awkgram.tab.h >proctab.c
# awk has no step limit, so every node that it executes and every operand reports to the harness.
sed -Ei '/^(Cell \*execute|char \*getargv)\(.*[^;]$/{n;s/\{/{ void budget_step(void); budget_step();/}' run.c lib.c
test "$(cat run.c lib.c | grep -c budget_step)" = 2
$CC $CFLAGS -w -c awkgram.tab.c b.c lex.c lib.c main.c parse.c proctab.c run.c tran.c
# Whatever would reach a file, a process, the environment or the clock goes to the harness.
. "${HARNESS%/*}/../isolate.sh"
isolate main stdin stdout stderr fopen freopen fclose popen pclose fcntl system environ time setlocale sigaction
$CC $CFLAGS "$HARNESS" ./*.o $DRIVER -lm -o "$OUT"
