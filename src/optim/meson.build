core_sources += files('optimizer.c', 'sgd.c')
