add_executable(simulator
  database_part.cc
  disk_faults.cc
  faults.cc
  ledger.cc
  machine.cc
  main.cc
  meter.cc
  meter_feed.cc
  meter_model.cc
  model.cc
  planted_bugs.cc
  process.cc
  settled.cc
  simulation.cc
  watch.cc
  world.cc)
target_include_directories(simulator PRIVATE ..)
# Unlike the other tests it runs for longer than it compiles, so it is optimised in every build.
target_compile_options(simulator PRIVATE -O2)
target_link_libraries(simulator PRIVATE piste_internals piste::testing)

function(add_simulation name)
  add_test(NAME Simulator.${name} COMMAND simulator ${ARGN})
  set_tests_properties(Simulator.${name} PROPERTIES LABELS simulator)
endfunction()

add_simulation(KeepsTheGuarantee --seeds 2000)
add_simulation(ReplaysExactly --seeds 50 --twice)
foreach(bug no_fence no_start_record position_outside_transaction doubt_taken_as_failure
            trust_stale_cache)
  add_simulation(Catches.${bug} --seeds 200 --plant ${bug})
endforeach()
# In these, a standby must give memory back when an owner beside it grows.
foreach(seed 2763 3004)
  add_simulation(Seed.${seed} --seed ${seed})
endforeach()
