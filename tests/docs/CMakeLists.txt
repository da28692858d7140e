hipkiln_pytest(docs)
if(TEST docs)
  set_property(TEST docs APPEND PROPERTY ENVIRONMENT
    BUILD=${PROJECT_BINARY_DIR} CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER}
    HAS_PYTHON_MODULE=$<TARGET_EXISTS:hipkiln_python>)
  # Like the others with this label, it uses an installed hipkiln from outside the checkout.
  set_property(TEST docs APPEND PROPERTY LABELS package)
endif()
