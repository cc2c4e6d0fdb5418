# source: libical3
cd src/libical
data=../../design-data
derive() { perl -I../../scripts "../../scripts/$1.pl" -i "$2.in" "${@:3}" >"$2"; }
for kind in c h; do
  derive mkderivedproperties icalderivedproperty.$kind -$kind $data/properties.csv $data/value-types.csv
  derive mkderivedparameters icalderivedparameter.$kind -$kind $data/parameters.csv
  derive mkderivedvalues icalderivedvalue.$kind -$kind $data/value-types.csv
done
derive mkrestrictiontable icalrestriction.c $data/restrictions.csv
# In place of CMake's tests: what glibc has, but for threads, so that a run that is abandoned leaves no lock held.
has='BYTESWAP_H|ENDIAN_H|GMTIME_R|LOCALTIME_R|INTTYPES_H|INTPTR_T|ISWSPACE|DIRENT_H|STDBOOL_H|NANOSLEEP|USLEEP|SNPRINTF'
has+='|STAT|STRN?CASECMP|STRDUP|ACCESS|GETOPT|GETPID|MKDIR|OPEN|READ|WRITE|SETENV|UNSETENV|UNISTD_H|FCNTL_H|ALARM'
has+='|SIGNAL|WAITPID|FORK|UNLINK|WCTYPE_H|SIZEOF_[A-Z_]+'
sed -E "s/^#cmakedefine (HAVE_($has))\b.*/#define \1 1/; s/^#cmakedefine SIZEOF_TIME_T.*/#define SIZEOF_TIME_T 8/
  /^#cmakedefine/d; s/[$][{]ICAL_[A-Z_]+[}]/0/" ../../config.h.cmake >config.h
# A rule that never occurs is searched for centuries, so every candidate date reports to the harness.
sed -i '/^static struct icaltimetype occurrence_as_icaltime(/,/^{/s/^{/{ void budget_step(void); budget_step();/' icalrecur.c
grep -q budget_step icalrecur.c
printf '%s\n' ical{array,attach,component,derivedparameter,derivedproperty,derivedvalue,duration,enums,error,memory}.c \
  ical{parameter,parser,period,property,recur,restriction,time,timezone,types,tz-util,value}.c caldate.c pvl.c |
  xargs -n1 -P"$(nproc)" $CC $CFLAGS -w -I. -DHAVE_CONFIG_H -DNDEBUG -DPACKAGE_DATA_DIR='""' -c
. "${HARNESS%/*}/../isolate.sh"
isolate fopen access time
$CC $CFLAGS -I. "$HARNESS" ./*.o $DRIVER -lm -o "$OUT"
