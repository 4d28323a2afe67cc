/* What takes hours or days to show: slow leaks, and the rhythm of the day. */
#include <math.h>

#include "base/map.h"
#include "diagnose/normal.h"
#include "diagnose/trend.h"
#include "unit.h"

static double noise(int64_t at)
{
    return (double)(hash_number((uint64_t)at, 7) % 1000) / 1000;
}

static double slow_leak(int64_t second)
{
    return 500 + 0.01 * (double)second + noise(second);
}

static double late_leak(int64_t second)
{
    return 500 + 2 * (double)MAX(second - 7150, 0);
}

static double leak_under_a_sawtooth(int64_t second)
{
    return 500 + 0.1 * (double)second + (double)(second % 45);
}

static double warming_cache(int64_t second)
{
    return 900 * (1 - exp(-(double)second / 600));
}

static double filled_cache(int64_t second)
{
    return (double)MIN(second, 5000);
}

static double long_sawtooth(int64_t second)
{
    return 200 + (double)(second % 1234);
}

TEST(only_a_floor_that_goes_on_rising_is_growth)
{
    const struct {
        double (*shape)(int64_t second);
        double per_second;
    } cases[] = {{slow_leak, 0.01},  {late_leak, 2},    {leak_under_a_sawtooth, 0.1},
                 {warming_cache, 0}, {filled_cache, 0}, {long_sawtooth, 0}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct trend trend = {0};
        struct growth growth = {0};

        for (int64_t second = 1; second <= 7200; second++)
            trend_add(&trend, second * SECOND, cases[i].shape(second), SECOND);
        if (trend_is_growing(&trend, 10 * SECOND, 4, &growth) != (cases[i].per_second > 0))
            fail_msg("case %zu: %g a second", i, growth.per_second);
        if (cases[i].per_second > 0)
            assert_near(growth.per_second, cases[i].per_second, cases[i].per_second / 5);
    }
}

static struct departure observe(struct normal *n, int64_t minute, double value)
{
    return normal_observe(n, value + 5 * noise(minute), minute * MINUTE, MINUTE, 0, 1);
}

TEST(a_days_load_is_usual_by_day_and_unusual_at_night)
{
    const int64_t day = 1440;
    struct normal normal = {0};
    int alarms = 0;

    for (int64_t minute = 0; minute < 7 * day + 180; minute++) {
        bool by_day = minute % day >= 540 && minute % day < 1020;

        alarms += observe(&normal, minute, by_day ? 90 : 10).size >= 1 && minute > day;
    }
    assert_int_equal(alarms, 0);
    struct departure at_night = observe(&normal, 7 * day + 180, 90);

    assert_true(at_night.size >= 1 && at_night.is_for_the_hour && at_night.usual.high < 20);
    normal_free(&normal);
}

RUN_TESTS(CASE(only_a_floor_that_goes_on_rising_is_growth),
          CASE(a_days_load_is_usual_by_day_and_unusual_at_night))
