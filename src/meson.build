subdir('tensor')
subdir('io')
subdir('onnx')
