#include "src/cli/model_warnings.h"

#include "src/cli/terminal.h"
#include "src/onnx/model.h"

void warn_of_model(const tacit_model *model) {
    const model_summary *summary = model_summarize(model);
    if (summary && summary->coarse_weights) {
        say("warning: rounding leaves fewer than 7 bits of %s, the first being '%.100s'; raise "
            "--frac-bits",
            count_text(summary->coarse_weights, "weight tensor", "weight tensors").text,
            summary->first_coarse_weight);
    }
    if (summary && summary->in_training_mode) {
        say("warning: the model has batch norm or dropout in training mode; for inference, export "
            "it after model.eval()");
    }
}
