#include "src/onnx/types.h"

static const struct {
    const char *name;
    size_t bytes;
    tacit_type held_as;
    int64_t least, most;
} types[] = {
    [ONNX_FLOAT] = {"float32", 4, TACIT_REAL, 0, 0},
    [ONNX_UINT8] = {"uint8", 1, TACIT_INTEGER, 0, UINT8_MAX},
    [ONNX_INT8] = {"int8", 1, TACIT_INTEGER, INT8_MIN, INT8_MAX},
    [ONNX_UINT16] = {"uint16", 2, TACIT_INTEGER, 0, UINT16_MAX},
    [ONNX_INT16] = {"int16", 2, TACIT_INTEGER, INT16_MIN, INT16_MAX},
    [ONNX_INT32] = {"int32", 4, TACIT_INTEGER, INT32_MIN, INT32_MAX},
    [ONNX_INT64] = {"int64", 8, TACIT_INTEGER, INT64_MIN, INT64_MAX},
    [ONNX_BOOL] = {"bool", 1, TACIT_BOOLEAN, 0, 1},
    [ONNX_FLOAT16] = {"float16", 2, TACIT_REAL, 0, 0},
    [ONNX_DOUBLE] = {"float64", 8, TACIT_REAL, 0, 0},
    [ONNX_UINT32] = {"uint32", 4, TACIT_INTEGER, 0, UINT32_MAX},
    [ONNX_UINT64] = {"uint64", 8, TACIT_INTEGER, 0, INT64_MAX},
    [ONNX_BFLOAT16] = {"bfloat16", 2, TACIT_REAL, 0, 0},
};

const char *onnx_type_name(int type) {
    return type >= 0 && (size_t)type < sizeof types / sizeof *types ? types[type].name : NULL;
}

tacit_type onnx_type_held_as(onnx_type type) {
    return types[type].held_as;
}

size_t type_bytes(onnx_type type) {
    return types[type].bytes;
}

bool type_is_real(onnx_type type) {
    return types[type].held_as == TACIT_REAL;
}

bool type_holds(onnx_type type, int64_t value) {
    return value >= types[type].least && value <= types[type].most;
}

bool shape_from_dims(const int64_t *dims, size_t rank, tacit_shape *shape) {
    if (rank > TACIT_MAX_RANK) {
        return false;
    }
    tacit_shape made = {.rank = (int64_t)rank};
    for (size_t i = 0; i < rank; i++) {
        made.dims[i] = dims[i];
    }
    if (!shape_valid(&made) || shape_count(&made) > MOST_VALUES) {
        return false;
    }
    *shape = made;
    return true;
}
