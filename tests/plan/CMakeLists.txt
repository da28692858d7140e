set(strategies ${CMAKE_CURRENT_SOURCE_DIR}/strategies.json)
set(rings ${CMAKE_CURRENT_SOURCE_DIR}/ring.json)

hipkiln_test(plan hipkiln_cli)
set_tests_properties(plan PROPERTIES COST 1000)  # The longest of the quick ones, so it starts first.
target_compile_definitions(test_plan PRIVATE
  STRATEGIES="${strategies}" RINGS="${rings}" WORKLOADS="${PROJECT_SOURCE_DIR}/bench/workloads"
  PLAN_FOLDER="${PROJECT_SOURCE_DIR}/generator/plan")

# The tunings give small tensors the paths of large ones: overflow, clusters, parts, rounds and wide margins.
function(hipkiln_strategy_test name specs target)
  add_test(NAME strategies_${name} COMMAND hipkiln_program test ${specs} --device sim:${target} ${ARGN})
  set_tests_properties(strategies_${name} PROPERTIES ENVIRONMENT "${test_environment}")
endfunction()
hipkiln_strategy_test(gfx90a ${strategies} gfx90a --data mixed)
hipkiln_strategy_test(sm_90 ${strategies} sm_90 --data special)
hipkiln_strategy_test(overflowing ${strategies} sm_90 --data ties --tuning held_kib=4,parts=3,margin=2,chain=1,ring=0)
hipkiln_strategy_test(clusters ${CMAKE_CURRENT_SOURCE_DIR}/clusters.json sm_90)
hipkiln_strategy_test(ring ${rings} sm_90 --data special --tuning ring=1)
hipkiln_strategy_test(ring_in_groups ${rings} sm_90 --data mixed --sim-reverse --tuning ring=1,parts=2,groups=2,unit_kib=80,depth=2)
hipkiln_strategy_test(ring_wrapping ${rings} sm_90 --tuning ring=1,parts=1,groups=1,unit_kib=104,depth=1)

# The simulator takes the templates' branches for AMD, and NVRTC parses only what a kernel uses.
add_test(NAME strategies_nvrtc COMMAND hipkiln_program explain ${strategies} ${rings} --target sm_90 --tuning ring=1)
set_tests_properties(strategies_nvrtc PROPERTIES ENVIRONMENT "${test_environment}"
  SKIP_REGULAR_EXPRESSION "NVRTC is missing" FAIL_REGULAR_EXPRESSION "registers +unknown")

hipkiln_pytest(amd_code)

hipkiln_quick(plan strategies_gfx90a strategies_ring)
