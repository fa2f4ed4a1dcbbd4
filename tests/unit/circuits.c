/* The bit-sliced code's circuits, for every input. */
#include "daemon/gost/constants.h"
#include "tests/support/suite.h"

/* LOP3, on one bit. */
#define SLICE uint32_t
#define GATE(table, a, b, c) ((table) >> (4 * (a) + 2 * (b) + (c)) & 1)
#define CIRCUIT(row) static void circuit_##row(const uint32_t x[4], uint32_t y[4])
#include "cuda/resident/circuits.h"

START_TEST(a_circuit_xors_its_sbox_into_the_other_half)
{
    static void (*const circuits[])(const uint32_t x[4], uint32_t y[4]) = {
        circuit_0, circuit_1, circuit_2, circuit_3, circuit_4, circuit_5, circuit_6, circuit_7,
    };

    for (uint32_t in = 0; in < 16; in++) {
        for (uint32_t half = 0; half < 16; half++) {
            uint32_t x[4], y[4];
            for (unsigned bit = 0; bit < 4; bit++) {
                x[bit] = in >> bit & 1;
                y[bit] = half >> bit & 1;
            }
            circuits[_i](x, y);
            ck_assert_uint_eq(y[0] | y[1] << 1 | y[2] << 2 | y[3] << 3,
                              half ^ gost_sboxes[GOST_SBOX_TC26_Z].rows[_i][in]);
        }
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_circuit_xors_its_sbox_into_the_other_half, 0, 8);
}
