/* circuits.h - the S-boxes of tc26-z as gates. Written by `make circuits`; do not edit.
 *
 * The includer defines the type SLICE, GATE(table, a, b, c) as LOP3 or VPTERNLOG, and CIRCUIT(n) as the head of a
 * function of two arrays of four slices, lowest bit first. Each function does y ^= S(x). */
#pragma once

CIRCUIT(0)
{
    const SLICE a = GATE(0x14, x[0], x[1], x[2]);
    const SLICE b = GATE(0x78, x[0], x[1], x[3]);
    const SLICE c = GATE(0xda, x[1], x[2], b);
    const SLICE d = GATE(0x9e, x[2], x[3], b);
    const SLICE e = GATE(0x1d, x[1], b, d);
    const SLICE f = GATE(0xf6, x[2], x[3], c);
    y[0] = GATE(0x96, y[0], a, c);
    y[1] = GATE(0x96, y[1], a, d);
    y[2] = GATE(0x96, y[2], x[3], e);
    y[3] = GATE(0x96, y[3], e, f);
}

CIRCUIT(1)
{
    const SLICE a = GATE(0x42, x[0], x[1], x[2]);
    const SLICE b = GATE(0x16, x[0], x[1], x[2]);
    const SLICE c = GATE(0xf4, x[0], x[1], x[3]);
    const SLICE d = GATE(0x49, x[1], x[2], x[3]);
    const SLICE e = GATE(0x2d, x[0], b, d);
    const SLICE f = GATE(0xd4, x[3], b, e);
    y[0] = GATE(0x96, y[0], x[1], e);
    y[1] = GATE(0x96, y[1], c, d);
    y[2] = GATE(0x96, y[2], d, f);
    y[3] = GATE(0x96, y[3], x[0], a);
}

CIRCUIT(2)
{
    const SLICE a = GATE(0x1a, x[0], x[1], x[2]);
    const SLICE b = GATE(0x76, x[0], x[1], x[3]);
    const SLICE c = GATE(0xa1, x[0], x[3], a);
    const SLICE d = GATE(0x81, x[0], x[2], b);
    const SLICE e = GATE(0x86, x[1], x[3], d);
    const SLICE f = GATE(0xc9, x[2], x[3], e);
    y[0] = GATE(0x1e, y[0], c, d);
    y[1] = GATE(0x96, y[1], a, e);
    y[2] = GATE(0x96, y[2], x[0], f);
    y[3] = GATE(0x96, y[3], b, c);
}

CIRCUIT(3)
{
    const SLICE a = GATE(0x16, x[0], x[1], x[2]);
    const SLICE b = GATE(0xd6, x[0], x[1], x[3]);
    const SLICE c = GATE(0x92, x[2], a, b);
    const SLICE d = GATE(0x84, x[0], x[2], x[3]);
    const SLICE e = GATE(0x9d, x[0], x[2], b);
    const SLICE f = GATE(0x85, x[0], a, b);
    y[0] = GATE(0x96, y[0], c, d);
    y[1] = GATE(0x96, y[1], x[1], c);
    y[2] = GATE(0x96, y[2], x[3], e);
    y[3] = GATE(0x1e, y[3], d, f);
}

CIRCUIT(4)
{
    const SLICE a = GATE(0x22, x[0], x[1], x[2]);
    const SLICE b = GATE(0x14, x[0], x[1], x[2]);
    const SLICE c = GATE(0x94, x[0], x[2], x[3]);
    const SLICE d = GATE(0x45, x[3], a, c);
    const SLICE e = GATE(0x6b, x[1], x[3], c);
    const SLICE f = GATE(0x82, x[0], c, e);
    y[0] = GATE(0x1e, y[0], b, d);
    y[1] = GATE(0x96, y[1], a, e);
    y[2] = GATE(0x96, y[2], x[1], f);
    y[3] = GATE(0x96, y[3], x[0], a);
}

CIRCUIT(5)
{
    const SLICE a = GATE(0x12, x[0], x[1], x[2]);
    const SLICE b = GATE(0x96, x[0], x[2], x[3]);
    const SLICE c = GATE(0xb1, x[1], x[2], b);
    const SLICE d = GATE(0x71, x[2], a, b);
    const SLICE e = GATE(0x87, x[1], x[3], c);
    const SLICE f = GATE(0x32, x[2], a, e);
    y[0] = GATE(0x96, y[0], b, c);
    y[1] = GATE(0x96, y[1], c, f);
    y[2] = GATE(0x96, y[2], x[0], d);
    y[3] = GATE(0x96, y[3], d, e);
}

CIRCUIT(6)
{
    const SLICE a = GATE(0x18, x[0], x[1], x[2]);
    const SLICE b = GATE(0xda, x[0], x[1], x[2]);
    const SLICE c = GATE(0x1e, x[2], x[3], a);
    const SLICE d = GATE(0x7a, x[1], x[2], x[3]);
    const SLICE e = GATE(0xd1, x[0], c, d);
    const SLICE f = GATE(0x2d, x[1], x[2], e);
    y[0] = GATE(0x96, y[0], b, c);
    y[1] = GATE(0x96, y[1], b, d);
    y[2] = GATE(0x96, y[2], x[0], f);
    y[3] = GATE(0x96, y[3], x[3], e);
}

CIRCUIT(7)
{
    const SLICE a = GATE(0x12, x[0], x[1], x[2]);
    const SLICE b = GATE(0x84, x[0], x[1], x[3]);
    const SLICE c = GATE(0x79, x[0], x[2], x[3]);
    const SLICE d = GATE(0x18, x[0], x[2], b);
    const SLICE e = GATE(0x39, x[2], a, c);
    const SLICE f = GATE(0x61, x[1], x[2], c);
    y[0] = GATE(0xd2, y[0], b, c);
    y[1] = GATE(0x96, y[1], x[1], d);
    y[2] = GATE(0x96, y[2], x[1], e);
    y[3] = GATE(0x96, y[3], x[3], f);
}
