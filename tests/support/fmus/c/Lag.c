#include "first_order.h"

static const Model model = {.calculate = calculate_lag, .advance = advance_lag};
