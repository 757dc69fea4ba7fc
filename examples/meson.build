foreach name : ['classify', 'layers', 'salaries', 'train']
  executable(name, name + '.c', dependencies: tacit_dep)
endforeach
