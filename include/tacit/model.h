/* ONNX models. Every party learns the architecture; the weights stay with their owner. */
#ifndef TACIT_MODEL_H
#define TACIT_MODEL_H

#include "tensor.h"

typedef struct tacit_model tacit_model;

/* Every party calls this, and only `owner` (a rank or TACIT_ALL) reads `path`. The model belongs to
 * the party. On failure the result is a model whose calls do nothing; see tacit_error. */
TACIT_API tacit_model *tacit_model_load(tacit_party *party, const char *path, int owner);

TACIT_API size_t tacit_model_input_count(const tacit_model *model);
TACIT_API size_t tacit_model_output_count(const tacit_model *model);
/* NULL past the end. */
TACIT_API const char *tacit_model_input_name(const tacit_model *model, size_t index);
TACIT_API const char *tacit_model_output_name(const tacit_model *model, size_t index);

/* Records a model of one input and one output. */
TACIT_API tacit_tensor tacit_forward(tacit_model *model, tacit_tensor x);
/* Records any model, with inputs and outputs in the model's order. */
TACIT_API void tacit_forward_many(tacit_model *model, const tacit_tensor *inputs,
                                  size_t input_count, tacit_tensor *outputs, size_t output_count);

#endif
