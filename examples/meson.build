foreach name : ['classify', 'layers', 'salaries']
  executable(name, name + '.c', dependencies: tacit_dep)
endforeach
