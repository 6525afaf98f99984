# A suite links its folder whole, with only the folders below it, so an include against the layers fails here.
subdir('support')
subdir('runtime')
subdir('operators')
subdir('config')
subdir('actors')
subdir('app')
subdir('simulation')
subdir('fuzz')

executable('stutter', 'stutter.c', dependencies: config_dep)
