core_sources += files('adaptive_pool.c', 'dropout.c', 'embedding.c', 'one_hot.c', 'scales.c')
