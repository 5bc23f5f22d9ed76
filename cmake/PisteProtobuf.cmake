# piste_add_protobuf(<target> <file.proto>...) compiles the files into <target>. Code then includes
# each as "<file>.pb.h". Imports are looked up beside the file that is being compiled.
function(piste_add_protobuf target)
  set(generated "${CMAKE_CURRENT_BINARY_DIR}/${target}_generated")
  file(MAKE_DIRECTORY "${generated}")
  foreach(proto IN LISTS ARGN)
    get_filename_component(path "${proto}" ABSOLUTE)
    get_filename_component(folder "${path}" DIRECTORY)
    get_filename_component(stem "${path}" NAME_WLE)
    set(outputs "${generated}/${stem}.pb.cc" "${generated}/${stem}.pb.h")
    add_custom_command(
      OUTPUT ${outputs}
      COMMAND protobuf::protoc "--cpp_out=${generated}" "-I${folder}" "${path}"
      DEPENDS "${path}"
      VERBATIM)
    target_sources(${target} PRIVATE ${outputs})
    set_source_files_properties("${generated}/${stem}.pb.cc" PROPERTIES COMPILE_OPTIONS -w)
  endforeach()
  target_include_directories(${target} SYSTEM PUBLIC "$<BUILD_INTERFACE:${generated}>")
endfunction()
