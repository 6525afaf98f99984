foreach program : ['cached', 'latency_driver', 'latency_floor', 'ysb_gen']
  executable(program, 'peers' / program + '.c')
endforeach
foreach name : ['cluster', 'kafka']
  executable(name + '_driver', name / name + '_driver.c', 'kafka/driver.c', include_directories: 'kafka',
             dependencies: [rdkafka, threads])
endforeach
executable('nexmark_gen', 'nexmark/nexmark_gen.c')
executable('push_driver', 'push_driver.c', include_directories: root, link_with: libtocsin, dependencies: threads)
