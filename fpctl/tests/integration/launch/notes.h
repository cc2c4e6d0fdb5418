#ifndef NOTES_H
#define NOTES_H
#include <stddef.h>

typedef struct notes notes;
typedef enum { NOTES_PLAIN, NOTES_LOUD, NOTES_STYLE_COUNT } notes_style;

notes *notes_parse(const char *text, size_t length);
/* The caller frees the result. */
char *notes_print(const notes *list, notes_style style);
/* The result belongs to the list. */
char *notes_longest(notes *list);
/* The index must be in range. */
int notes_measure(const notes *list, int index);
/* The list must have at most 40 notes. */
int notes_digest(const notes *list);
/* Takes exactly four weights. */
int notes_weigh(const notes *list, const int *weights);
int notes_mail(const notes *list, const char *address);
/* Nothing frees a seal. */
struct seal *notes_seal(const char *text);
void notes_free(notes *list);

#endif
