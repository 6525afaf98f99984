foreach program : ['cached', 'latency_driver', 'latency_floor', 'ysb_gen']
  executable(program, 'peers' / program + '.c')
endforeach
executable('kafka_driver', 'kafka/kafka_driver.c', dependencies: [rdkafka, dependency('threads')])
executable('nexmark_gen', 'nexmark/nexmark_gen.c')
executable('push_driver', 'push_driver.c', include_directories: root, link_with: libtocsin, dependencies: threads)
