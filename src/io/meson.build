core_sources += files(
  'array_reader.c',
  'element.c',
  'files.c',
  'input_file.c',
  'npy_header.c',
  'npy_writer.c',
  'output_file.c',
  'stream.c',
)
