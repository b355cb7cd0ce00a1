/* newlib's POSIX regular expressions: compiling them, and matching lines of text. */
#define _DEFAULT_SOURCE
#include <ctype.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>
#include "ascii.h"
#include "/usr/local/src/pysched-corpus/newlib/regcomp.c"
#include "/usr/local/src/pysched-corpus/newlib/regexec.c"
#include "/usr/local/src/pysched-corpus/newlib/regfree.c"
#include "runtime.h"

void *reallocf(void *block, size_t size) { return realloc(block, size); }
int __collate_load_error = 1; /* the C locale */
int __collate_range_cmp(int a, int b) { return a - b; }

static const char *const patterns[] = {"(load|delay) +s[a-z]*", "[aeiou]{2}[^ ]* (o|t)", "p.p.*(ne|on)s? ", "^the (.* )?[a-m]+ "};

int main(void) {
    char line[49] = {0};
    for (int i = 0; i < 4; i++) {
        regex_t compiled;
        regmatch_t groups[2];
        if (regcomp(&compiled, patterns[i], REG_EXTENDED)) return 1;
        for (int round = 0; round < 8; round++) {
            fill_text(line, sizeof line - 1);
            if (!regexec(&compiled, line, 2, groups, 0)) mix_word(groups[0].rm_eo), mix_word(groups[1].rm_so);
        }
    }
    return 0;
}
