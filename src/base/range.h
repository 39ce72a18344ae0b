/* Lists of numbers such as 0-3,8. */
#pragma once

#include <stdbool.h>

/* Takes one item, up to the comma or the end. A number too large for its type saturates. */
bool range_take(const char **at, unsigned long *first, unsigned long *last);
/* False if it is not such a list, or a range runs backwards. */
bool range_list_find(const char *list, unsigned long number, bool *is_found);
