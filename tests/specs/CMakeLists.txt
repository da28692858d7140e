# Spec files and seeded random specs, through the command line.
set(HIPKILN_EXTRA_SPECS "" CACHE STRING "More spec files to test, such as ONNX's node tests")

function(hipkiln_spec_test name)
  string(REPLACE ":" "_" name ${name})
  add_test(NAME ${name} COMMAND hipkiln_program ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${test_environment}")
endfunction()

set(cases ${CMAKE_CURRENT_SOURCE_DIR}/cases)
foreach(device reference cpu sim:gfx90a sim:gfx1030)
  hipkiln_spec_test(specs_${device} test ${cases} ${HIPKILN_EXTRA_SPECS} --device ${device})
endforeach()
hipkiln_spec_test(specs_sim:sm_90 test ${cases}/move.json ${cases}/reduce.json ${cases}/batch_norm.json --device sim:sm_90)

# Tensors past 2^31 and 2^32 elements. It needs about 5 GB: `ctest -LE large` leaves it out.
hipkiln_spec_test(specs_large_cpu test ${CMAKE_CURRENT_SOURCE_DIR}/large.json --device cpu)
set_tests_properties(specs_large_cpu PROPERTIES LABELS large)

# tests/cli shows that each of these runs reaches every strategy of its target.
include(random_runs.cmake)
foreach(device seed IN ZIP_LISTS random_devices random_seeds)
  hipkiln_spec_test(random_${device} test --random ${random_count} --seed ${seed} --device ${device})
endforeach()
foreach(device sim:gfx90a cpu)
  hipkiln_spec_test(random_general_${device} test --random ${general_count} --general --device ${device})
endforeach()
hipkiln_spec_test(random_reversed test --random 60 --seed 1 --device sim:gfx90a --sim-reverse --repeat 2)
list(JOIN ring_ops "," ops)
hipkiln_spec_test(random_ring test --random ${ring_count} --ops ${ops} --device sim:sm_90 --tuning ring=1)
list(JOIN folded_ops "," ops)
hipkiln_spec_test(random_folded test --random ${folded_count} --ops ${ops} --device sim:gfx90a --tuning fold=1,broadcast=1,chain=0)
foreach(device seed count IN ZIP_LISTS threshold_devices threshold_seeds threshold_counts)
  string(REPLACE "sim:" "" target ${device})
  hipkiln_spec_test(random_thresholds_${device}
    test --random ${count} --seed ${seed} --thresholds ${target} --device ${device})
endforeach()

foreach(device cpu sim:sm_90)
  hipkiln_spec_test(random_few_${device} test --random 30 --seed 6 --max-bytes 256KB --device ${device})
endforeach()
hipkiln_quick(specs_reference random_few_cpu random_few_sim_sm_90)
