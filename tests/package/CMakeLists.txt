# piste as a user's build meets it.
option(PISTE_SLOW_TESTS "Add the tests that build piste once more" OFF)

set(settings "${CMAKE_CURRENT_BINARY_DIR}/outside_settings.cmake")
file(WRITE "${settings}" "")
foreach(name CMAKE_CXX_COMPILER CMAKE_CXX_COMPILER_LAUNCHER CMAKE_CXX_FLAGS CMAKE_EXE_LINKER_FLAGS
             CMAKE_PREFIX_PATH PISTE_MIMALLOC)
  file(APPEND "${settings}" "set(${name} [[${${name}}]] CACHE STRING \"\")\n")
endforeach()

function(add_outside_test name source)
  add_test(NAME Package.${name}
    COMMAND "${CMAKE_COMMAND}" -E env "CMAKE_GENERATOR=${CMAKE_GENERATOR}"
            "${CMAKE_COMMAND}" "${source}" "-DSETTINGS=${settings}"
            "-DWORK=${CMAKE_CURRENT_BINARY_DIR}/${name}"
            -P "${CMAKE_CURRENT_SOURCE_DIR}/build_outside.cmake")
endfunction()

if(PISTE_INSTALL)
  add_outside_test(FindPackage "-DINSTALL_FROM=${PROJECT_BINARY_DIR}")
endif()

# The compiler, with what a user's code can see: none of piste's inner headers.
add_library(user_code INTERFACE)
target_include_directories(user_code INTERFACE "${PROJECT_SOURCE_DIR}/examples")
target_link_libraries(user_code INTERFACE piste::testing payments_proto GTest::gmock)
set(includes "$<REMOVE_DUPLICATES:$<TARGET_PROPERTY:user_code,INTERFACE_INCLUDE_DIRECTORIES>>")
set(check_syntax "${CMAKE_CXX_COMPILER}" -std=c++20 -fsyntax-only
                 "-I$<JOIN:${includes},$<SEMICOLON>-I>")

function(add_mistake_test name)
  add_test(NAME Compile.${name} COMMAND_EXPAND_LISTS
    COMMAND ${check_syntax} ${ARGN} "${CMAKE_CURRENT_SOURCE_DIR}/mistakes.cc")
endfunction()

function(expect_compile_error mistake message)
  add_mistake_test(${mistake} -D${mistake})
  set_tests_properties(Compile.${mistake} PROPERTIES
    ENVIRONMENT LC_ALL=C PASS_REGULAR_EXPRESSION "error: [^\n]*${message}")
endfunction()

add_mistake_test(NO_MISTAKE)
expect_compile_error(INPUT_OF_THE_WRONG_TYPE "does not list the type of an input topic")
expect_compile_error(PUBLISH_OF_THE_WRONG_TYPE "no matching [^\n]*Publish")
expect_compile_error(FLUSH_THAT_OVERRIDES_NOTHING "Declare it as public: absl::Status Flush")
expect_compile_error(TIMERS_WITHOUT_AN_OVERLOAD "must list piste::Due<T>")
expect_compile_error(TABLE_WITHOUT_A_NAME "(no matching [^\n]*Table|initialize the member 'totals_')")
expect_compile_error(DATABASE_RESTORE_WITHOUT_A_POSITION "(return type[^\n]*Restore|Restore[^\n]*return type)")
expect_compile_error(DATABASE_FLUSH_THAT_OVERRIDES_NOTHING "A DatabaseProcessor needs each Process")
expect_compile_error(DATABASE_WITH_A_TABLE "(could not convert|no matching)[^\n]*Table")
expect_compile_error(DATABASE_WITH_TWO_INPUTS "A DatabaseProcessor has one input")
expect_compile_error(CONCURRENT_PROCESS_THAT_IS_NOT_CONST "final")
expect_compile_error(EVENT_THAT_IS_NOT_DECLARED "does not list this event")
expect_compile_error(EVENTS_OF_ONE_NAME "have the same name")
expect_compile_error(EVENTS_WITHOUT_AN_OVERLOAD "lists none of an input's events")
expect_compile_error(HOOK_FOR_ANOTHER_EVENT "names what this processor does not list")

find_package(Python3 REQUIRED)
add_test(NAME Compile.Docs COMMAND_EXPAND_LISTS
  COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/compile_docs.py"
          "${PROJECT_SOURCE_DIR}" ${check_syntax})
add_test(NAME Docs.Links
  COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/check_links.py" "${PROJECT_SOURCE_DIR}")

add_test(NAME Tools.Cluster
  COMMAND "${CMAKE_COMMAND}" -E env "PYTHONPATH=${PROJECT_SOURCE_DIR}/tools"
          "$<TARGET_FILE:Python3::Interpreter>" -B "${CMAKE_CURRENT_SOURCE_DIR}/test_cluster.py")

get_directory_property(quick_tests TESTS)
set_tests_properties(${quick_tests} PROPERTIES LABELS package TIMEOUT 300)

if(PISTE_INSTALL AND PROJECT_IS_TOP_LEVEL)
  add_test(NAME Package.Deb
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/from_package" "${PROJECT_BINARY_DIR}" "${settings}")
  # A starting JVM would starve the tests that measure time.
  set_tests_properties(Package.Deb PROPERTIES LABELS package TIMEOUT 600 RUN_SERIAL ON)
endif()

if(PISTE_SLOW_TESTS)
  add_outside_test(FetchContent "-DFETCH_FROM=${PROJECT_SOURCE_DIR}")
  set_tests_properties(Package.FetchContent PROPERTIES LABELS "package;slow" TIMEOUT 1800 RUN_SERIAL ON)
endif()
