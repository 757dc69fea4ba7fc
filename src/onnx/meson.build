onnx_schema = custom_target(
  'onnx_schema',
  input: ['file.proto', 'architecture.proto'],
  output: ['file.pb-c.h', 'architecture.pb-c.h', 'file.pb-c.c', 'architecture.pb-c.c'],
  command: [
    find_program('protoc-c'),
    '--proto_path=@CURRENT_SOURCE_DIR@',
    '--c_out=@OUTDIR@',
    '@INPUT@',
  ],
)
onnx_schema_headers = [onnx_schema[0], onnx_schema[1]]

core_sources += [onnx_schema] + files(
  'architecture.c',
  'arena.c',
  'call.c',
  'describe.c',
  'file.c',
  'forward.c',
  'graph.c',
  'load.c',
  'operand.c',
  'operators.c',
  'ops/arithmetic.c',
  'ops/constants.c',
  'ops/indexing.c',
  'ops/linear.c',
  'ops/normalization.c',
  'ops/reductions.c',
  'ops/shapes.c',
  'ops/windows.c',
  'secrecy.c',
  'stored.c',
  'types.c',
  'weights.c',
)
