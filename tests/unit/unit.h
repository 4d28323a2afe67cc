/* What every unit test includes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/span.h"

#define TEST(name) static void name(void **state __attribute__((unused)))
#define CASE cmocka_unit_test
#define RUN_TESTS(...)                                    \
    int main(void)                                        \
    {                                                     \
        const struct CMUnitTest tests[] = {__VA_ARGS__};  \
        return cmocka_run_group_tests(tests, NULL, NULL); \
    }

/* A literal that may hold NULs. */
#define BYTES(literal) ((struct span){literal, sizeof(literal) - 1})

/* cmocka's checks end the test with a jump, which the static analyser cannot see. */
#define require(condition) \
    ((condition) ? (void)0 : (assert_string_equal(#condition, "true"), abort()))

#define assert_near(actual, expected, tolerance) assert_float_equal(actual, expected, tolerance)

#define assert_contains(text, part) \
    (span_after(span_of(text), part).at ? (void)0 : assert_string_equal(text, part))
