hipkiln_test(cli hipkiln_cli)
include(../specs/random_runs.cmake)
list(JOIN random_devices "\",\"" devices)
list(JOIN random_seeds "," seeds)
list(JOIN ring_ops "\",\"" ops)
list(JOIN folded_ops "\",\"" folded_ops)
list(JOIN threshold_devices "\",\"" threshold_devices)
list(JOIN threshold_seeds "," threshold_seeds)
list(JOIN threshold_counts "," threshold_counts)
target_compile_definitions(test_cli PRIVATE
  SOURCE_FOLDER="${PROJECT_SOURCE_DIR}" RANDOM_COUNT=${random_count} RANDOM_DEVICES="${devices}" RANDOM_SEEDS=${seeds}
  GENERAL_COUNT=${general_count} RING_COUNT=${ring_count} RING_OPS="${ops}" FOLDED_COUNT=${folded_count} FOLDED_OPS="${folded_ops}"
  THRESHOLD_DEVICES="${threshold_devices}" THRESHOLD_SEEDS=${threshold_seeds} THRESHOLD_COUNTS=${threshold_counts})

hipkiln_pytest(commands)

hipkiln_quick(cli commands)
