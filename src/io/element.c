#include "src/io/element.h"

#include <math.h>
#include <string.h>

static const element_facts facts[ELEMENT_TYPES] = {
    [ELEMENT_BOOL] = {"bool", 'b', 1, TACIT_BOOLEAN, 0, 2},
    [ELEMENT_INT8] = {"int8", 'i', 1, TACIT_INTEGER, -0x1p7, 0x1p7},
    [ELEMENT_INT16] = {"int16", 'i', 2, TACIT_INTEGER, -0x1p15, 0x1p15},
    [ELEMENT_INT32] = {"int32", 'i', 4, TACIT_INTEGER, -0x1p31, 0x1p31},
    [ELEMENT_INT64] = {"int64", 'i', 8, TACIT_INTEGER, -0x1p63, 0x1p63},
    [ELEMENT_UINT8] = {"uint8", 'u', 1, TACIT_INTEGER, 0, 0x1p8},
    [ELEMENT_UINT16] = {"uint16", 'u', 2, TACIT_INTEGER, 0, 0x1p16},
    [ELEMENT_UINT32] = {"uint32", 'u', 4, TACIT_INTEGER, 0, 0x1p32},
    [ELEMENT_UINT64] = {"uint64", 'u', 8, TACIT_INTEGER, 0, 0x1p64},
    [ELEMENT_FLOAT16] = {"float16", 'f', 2, TACIT_REAL, -INFINITY, INFINITY},
    [ELEMENT_FLOAT32] = {"float32", 'f', 4, TACIT_REAL, -INFINITY, INFINITY},
    [ELEMENT_FLOAT64] = {"float64", 'f', 8, TACIT_REAL, -INFINITY, INFINITY},
};

const element_facts *element_about(element_type type) {
    return &facts[type];
}

element_type element_widest(tacit_type type) {
    if (type == TACIT_REAL) {
        return ELEMENT_FLOAT64;
    }
    return type == TACIT_INTEGER ? ELEMENT_INT64 : ELEMENT_BOOL;
}

/* IEEE 754 binary16, which not every supported compiler has as a type. */
enum { HALF_SIGN = 0x8000, HALF_INFINITY = 0x7c00, HALF_ONE_UNIT = 0x400 };

static double half_to_double(uint64_t bits) {
    int exponent = (int)(bits >> 10 & 0x1f);
    int fraction = (int)(bits % HALF_ONE_UNIT);
    double magnitude = ldexp(fraction + HALF_ONE_UNIT, exponent - 25);
    if (exponent == 0) {
        magnitude = ldexp(fraction, -24);
    } else if (exponent == 0x1f) {
        magnitude = fraction ? NAN : INFINITY;
    }
    return bits & HALF_SIGN ? -magnitude : magnitude;
}

static uint64_t half_from_double(double value) {
    uint64_t sign = signbit(value) ? HALF_SIGN : 0;
    double magnitude = fabs(value);
    if (!(magnitude < 0x1p16)) {
        return sign | HALF_INFINITY;
    }
    /* A fraction that rounds up carries into the exponent, as far as infinity. */
    int exponent = ilogb(fmax(magnitude, 0x1p-14));
    uint64_t units = (uint64_t)nearbyint(ldexp(magnitude, 10 - exponent));
    return sign | ((uint64_t)(exponent + 14) * HALF_ONE_UNIT + units);
}

double element_decode(element_type type, bool big_endian, const unsigned char *bytes) {
    size_t size = facts[type].bytes;
    bool negative = facts[type].kind == 'i' && bytes[big_endian ? 0 : size - 1] >= 0x80;
    uint64_t bits = negative ? UINT64_MAX : 0;
    for (size_t i = 0; i < size; i++) {
        bits = bits << 8 | bytes[big_endian ? i : size - 1 - i];
    }
    switch (type) {
    case ELEMENT_BOOL:
        return bits != 0;
    case ELEMENT_FLOAT16:
        return half_to_double(bits);
    case ELEMENT_FLOAT32: {
        float value;
        memcpy(&value, &(uint32_t){(uint32_t)bits}, sizeof value);
        return value;
    }
    case ELEMENT_FLOAT64: {
        double value;
        memcpy(&value, &bits, sizeof value);
        return value;
    }
    default:
        return negative ? (double)(int64_t)bits : (double)bits;
    }
}

bool element_encode(element_type type, double value, unsigned char *bytes) {
    uint64_t bits;
    if (type == ELEMENT_FLOAT16) {
        bits = half_from_double(value);
    } else if (type == ELEMENT_FLOAT32) {
        uint32_t narrow;
        memcpy(&narrow, &(float){(float)value}, sizeof narrow);
        bits = narrow;
    } else if (type == ELEMENT_FLOAT64) {
        memcpy(&bits, &value, sizeof bits);
    } else {
        double whole = nearbyint(value);
        if (!(whole >= facts[type].least && whole < facts[type].beyond)) {
            return false;
        }
        bits = whole < 0 ? (uint64_t)(int64_t)whole : (uint64_t)whole;
    }
    for (size_t i = 0; i < facts[type].bytes; i++) {
        bytes[i] = (unsigned char)(bits >> 8 * i);
    }
    return true;
}
