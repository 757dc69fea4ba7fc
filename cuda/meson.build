# The tests run these on the CPU, with or without a toolkit.
limb_sources = files('../mpc/limbs/products.c', '../mpc/limbs/tiles.c')
