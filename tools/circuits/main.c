/* Prints cuda/resident/circuits.h: Magma's S-boxes as circuits for the bit-sliced code. */
#include "daemon/gost/constants.h"
#include "tools/circuits/search.h"

#include <stdio.h>
#include <stdlib.h>

static const char preamble[] =
    "/* circuits.h - the S-boxes of tc26-z as gates. Written by `make circuits`; do not edit.\n"
    " *\n"
    " * The includer defines the type SLICE, GATE(table, a, b, c) as LOP3 or VPTERNLOG, and CIRCUIT(n) as the head of "
    "a\n"
    " * function of two arrays of four slices, lowest bit first. Each function does y ^= S(x). */\n"
    "#pragma once\n";

static void print_signal(unsigned signal)
{
    if (signal < INPUTS)
        printf(", x[%u]", signal);
    else
        printf(", %c", 'a' + signal - INPUTS);
}

static void print_circuit(unsigned row, const struct circuit *circuit)
{
    printf("\nCIRCUIT(%u)\n{\n", row);
    for (unsigned signal = INPUTS; signal < circuit->count; signal++) {
        printf("    const SLICE %c = GATE(0x%02x", 'a' + signal - INPUTS, circuit->gates[signal].table);
        for (unsigned i = 0; i < 3; i++)
            print_signal(circuit->gates[signal].operands[i]);
        puts(");");
    }
    for (unsigned bit = 0; bit < OUTPUTS; bit++) {
        printf("    y[%u] = GATE(0x%02x, y[%u]", bit, circuit->outputs[bit].table, bit);
        for (unsigned i = 1; i < 3; i++)
            print_signal(circuit->outputs[bit].operands[i]);
        puts(");");
    }
    puts("}");
}

int main(void)
{
    fputs(preamble, stdout);
    for (unsigned row = 0; row < 8; row++) {
        struct circuit circuit;
        if (!find_circuit(gost_sboxes[GOST_SBOX_TC26_Z].rows[row], &circuit)) {
            fprintf(stderr, "found no circuit for S-box %u\n", row);
            return EXIT_FAILURE;
        }
        print_circuit(row, &circuit);
        fprintf(stderr, "S-box %u: %u gates\n", row, circuit.count - INPUTS + OUTPUTS);
    }
    return fflush(stdout) == 0 && !ferror(stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
}
