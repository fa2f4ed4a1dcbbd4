/* A depth-first search. Most gates complete an output; it allows ever more spare ones, which merely help. */
#include "tools/circuits/search.h"

enum { ALL = 0xffff, STEPS_PER_DEPTH = 3000000 };

struct search {
    struct circuit circuit;
    truth goals[OUTPUTS];
    long steps_left;
};

static truth where(truth signal, unsigned value)
{
    return value ? signal : (truth)~signal;
}

/* The inputs for which the operands select this bit of a gate's table. */
static truth cell(const struct circuit *circuit, const struct gate *gate, unsigned bit)
{
    const truth *signals = circuit->signals;
    return where(signals[gate->operands[0]], bit & 4) & where(signals[gate->operands[1]], bit & 2) &
           where(signals[gate->operands[2]], bit & 1);
}

static truth evaluate(const struct circuit *circuit, const struct gate *gate)
{
    truth result = 0;
    for (unsigned bit = 0; bit < 8; bit++)
        result |= gate->table >> bit & 1 ? cell(circuit, gate, bit) : 0;
    return result;
}

/* Sets the gate's table so that it gives `goal` for the inputs in `care`, if its operands allow that. */
static bool fit(const struct circuit *circuit, struct gate *gate, truth goal, truth care)
{
    gate->table = 0;
    for (unsigned bit = 0; bit < 8; bit++) {
        truth inputs = cell(circuit, gate, bit) & care;
        if ((inputs & goal) && (inputs & ~goal))
            return false;
        gate->table |= (inputs & goal ? 1 : 0) << bit;
    }
    return true;
}

/* Steps through the sets of three signals. Starts from a gate of zeroes. */
static bool next_operands(const struct circuit *circuit, struct gate *gate)
{
    uint8_t *operand = gate->operands;

    if (operand[2] == 0)
        *gate = (struct gate){ 0, { 0, 1, 2 } };
    else if (operand[0] + 1 < operand[1])
        operand[0]++;
    else if (operand[1] + 1 < operand[2])
        *gate = (struct gate){ 0, { 0, operand[1] + 1, operand[2] } };
    else
        *gate = (struct gate){ 0, { 0, 1, operand[2] + 1 } };
    return operand[2] < circuit->count;
}

/* Returns the outputs among `open` that the newest signal does not complete. */
static unsigned close_outputs(struct search *search, unsigned open)
{
    struct circuit *circuit = &search->circuit;
    uint8_t newest = circuit->count - 1;

    for (unsigned output = 0; output < OUTPUTS; output++) {
        for (uint8_t other = 0; open >> output & 1 && other < newest; other++) {
            struct gate gate = { 0, { other, other, newest } };
            if (!fit(circuit, &gate, search->goals[output], ALL))
                continue;
            unsigned of_two = (gate.table & 3) | gate.table >> 6 << 2;
            circuit->outputs[output] = (struct gate){ (uint8_t)(of_two | ~of_two << 4), { 0, other, newest } };
            open &= ~(1U << output);
        }
    }
    return open;
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than a circuit has gates. */

static bool extend(struct search *search, unsigned open, unsigned spares);

static bool try_gate(struct search *search, const struct gate *gate, unsigned open, unsigned spares)
{
    struct circuit *circuit = &search->circuit;

    circuit->gates[circuit->count] = *gate;
    circuit->signals[circuit->count] = evaluate(circuit, gate);
    circuit->count++;
    if (extend(search, close_outputs(search, open), spares))
        return true;
    circuit->count--;
    return false;
}

static bool try_to_give(struct search *search, truth goal, truth care, unsigned open, unsigned spares)
{
    for (struct gate gate = { 0 }; next_operands(&search->circuit, &gate);)
        if (fit(&search->circuit, &gate, goal, care) && try_gate(search, &gate, open, spares))
            return true;
    return false;
}

/* With one more gate, the goal may be that gate itself, or its XOR, AND or OR with a signal. */
static bool try_to_complete(struct search *search, truth goal, unsigned open, unsigned spares)
{
    for (unsigned i = 0; i < search->circuit.count; i++) {
        truth signal = search->circuit.signals[i];
        if (try_to_give(search, goal ^ signal, ALL, open, spares))
            return true;
        for (unsigned value = 0; value < 2; value++) {
            truth settled = where(signal, value);
            bool constant = (settled & goal) == 0 || (settled & goal) == settled;
            if (constant && try_to_give(search, goal, (truth)~settled, open, spares))
                return true;
        }
    }
    return try_to_give(search, goal, ALL, open, spares);
}

static bool try_spares(struct search *search, unsigned open, unsigned spares)
{
    uint8_t tried[(ALL + 1) / 8] = { 0 };

    for (struct gate gate = { 0 }; next_operands(&search->circuit, &gate);) {
        for (unsigned table = 2; table < 256; table += 2) { /* A complement would serve no better. */
            gate.table = (uint8_t)table;
            truth signal = evaluate(&search->circuit, &gate);
            if (tried[signal / 8] >> signal % 8 & 1)
                continue;
            tried[signal / 8] |= 1 << signal % 8;
            if (try_gate(search, &gate, open, spares - 1))
                return true;
        }
    }
    return false;
}

static bool extend(struct search *search, unsigned open, unsigned spares)
{
    if (open == 0)
        return true;
    if (search->steps_left-- <= 0)
        return false;
    for (unsigned output = 0; output < OUTPUTS; output++)
        if (open >> output & 1 && try_to_complete(search, search->goals[output], open, spares))
            return true;
    return spares > 0 && try_spares(search, open, spares);
}

/* NOLINTEND(misc-no-recursion) */

bool find_circuit(const uint8_t sbox[16], struct circuit *ret)
{
    struct search search = { .circuit = { .count = INPUTS } };

    for (unsigned input = 0; input < 16; input++) {
        for (unsigned bit = 0; bit < 4; bit++) {
            search.circuit.signals[bit] |= (input >> bit & 1) << input;
            search.goals[bit] |= (sbox[input] >> bit & 1) << input;
        }
    }
    for (unsigned spares = 0; INPUTS + OUTPUTS + spares <= SIGNALS_MAX; spares++) {
        search.steps_left = STEPS_PER_DEPTH;
        if (extend(&search, (1 << OUTPUTS) - 1, spares)) {
            *ret = search.circuit;
            return true;
        }
    }
    return false;
}
