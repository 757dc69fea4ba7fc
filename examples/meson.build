foreach name : ['classify', 'generate', 'layers', 'salaries', 'train', 'train_privately']
  executable(name, name + '.c', dependencies: tacit_dep)
endforeach
