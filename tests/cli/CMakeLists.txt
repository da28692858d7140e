hipkiln_test(cli hipkiln_cli)
include(../specs/random_runs.cmake)
list(JOIN random_devices "\",\"" devices)
list(JOIN random_seeds "," seeds)
list(JOIN ring_ops "\",\"" ops)
target_compile_definitions(test_cli PRIVATE
  SOURCE_FOLDER="${PROJECT_SOURCE_DIR}" RANDOM_COUNT=${random_count} RANDOM_DEVICES="${devices}" RANDOM_SEEDS=${seeds}
  RING_COUNT=${ring_count} RING_OPS="${ops}")

hipkiln_pytest(commands)
