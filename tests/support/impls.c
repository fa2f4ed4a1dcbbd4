#include "tests/support/impls.h"

#include <stdio.h>

void add_test_per_impl(TCase *tests, const TTest *test, size_t count)
{
    for (int i = 0; i < (int)count; i++) {
        char name[200];
        snprintf(name, sizeof name, "%s[%s]", test->name, gost_impls[i].name);
        if (gost_impl_find(gost_impls[i].name))
            tcase_add_loop_test(tests, test, i, i + 1);
        else
            skip_test(name, "this CPU lacks the instructions");
    }
}
