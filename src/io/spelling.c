#include "src/io/spelling.h"

#include <stdio.h>

static decimal_mark other(decimal_mark mark) {
    return mark == DECIMAL_POINT ? DECIMAL_COMMA : DECIMAL_POINT;
}

bool spelling_note(spelling *seen, const char *text, int64_t line, int32_t column) {
    number_form forms[DECIMAL_MARKS] = {number_read(text, DECIMAL_POINT, NULL)};
    if (forms[DECIMAL_POINT] == NUMBER_WHOLE) {
        return true;
    }
    forms[DECIMAL_COMMA] = number_read(text, DECIMAL_COMMA, NULL);
    witness *kind;
    if (forms[DECIMAL_POINT] && forms[DECIMAL_COMMA]) {
        bool point = forms[DECIMAL_POINT] == NUMBER_FRACTION;
        kind = &seen->doubtful[point ? DECIMAL_POINT : DECIMAL_COMMA];
    } else if (forms[DECIMAL_POINT] || forms[DECIMAL_COMMA]) {
        decimal_mark mark = forms[DECIMAL_POINT] ? DECIMAL_POINT : DECIMAL_COMMA;
        kind = &seen->only[mark];
        seen->groups_thousands |= forms[mark] == NUMBER_GROUPED;
    } else {
        return false;
    }
    if (!kind->line) {
        *kind = (witness){.line = line, .column = column};
        snprintf(kind->text, sizeof kind->text, "%s", text);
    }
    return true;
}

spelling_verdict spelling_decide(const spelling *seen, char delimiter) {
    const witness *point = &seen->only[DECIMAL_POINT], *comma = &seen->only[DECIMAL_COMMA];
    spelling_verdict verdict = {.mark = comma->line ? DECIMAL_COMMA : DECIMAL_POINT};
    if (point->line && comma->line) {
        verdict.unclear = point->line > comma->line ? point : comma;
        verdict.rival = verdict.unclear == point ? comma : point;
    } else if (seen->doubtful[other(verdict.mark)].line && !seen->groups_thousands) {
        verdict.unclear = &seen->doubtful[other(verdict.mark)];
    } else if (!point->line && !comma->line && delimiter == ';' &&
               seen->doubtful[DECIMAL_POINT].line) {
        /* Semicolons come from countries where 1.234 is a whole number. */
        verdict.unclear = &seen->doubtful[DECIMAL_POINT];
    }
    return verdict;
}
