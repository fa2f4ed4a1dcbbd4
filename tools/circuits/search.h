/* search.h - finds a small circuit of three-input gates for a 4-bit S-box. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { INPUTS = 4, OUTPUTS = 4, SIGNALS_MAX = 16 };

/* A signal's value for each of the 16 inputs. */
typedef uint16_t truth;

/* Bit 4a + 2b + c of the table is the result for operands a, b and c, as in the LOP3 instruction. */
struct gate {
    uint8_t table, operands[3];
};

struct circuit {
    unsigned count; /* Of signals: the inputs, then one for each gate. */
    truth signals[SIGNALS_MAX];
    struct gate gates[SIGNALS_MAX];

    /* A round XORs each output into the other half of the block. That takes a gate anyway, and leaves it two more
     * operands; its first is the bit of that half. */
    struct gate outputs[OUTPUTS];
};

/* Always gives the same circuit for the same S-box. False if it finds none that fits. */
bool find_circuit(const uint8_t sbox[16], struct circuit *ret);
