core_sources += files('accountant.c', 'accountant_api.c', 'ledger.c', 'ledger_format.c',
                      'ledger_spending.c', 'noise.c', 'noise_stream.c', 'poisson.c', 'prv.c',
                      'prv_convolve.c', 'prv_loss.c', 'prv_plan.c', 'rdp.c', )
