core_sources += files('backward.c', 'parameter.c', 'products.c', 'rules.c')
