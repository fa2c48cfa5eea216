# The CMake package of slate. Each library is an imported target:
#
#   Slate::c          the C interface
#   Slate::fortran    the Fortran interface, if it was built
#   Slate::scalapack  the drop-in for ScaLAPACK; link it ahead of ScaLAPACK
#   Slate::lapack     the drop-in for LAPACK's eigensolvers; link it ahead of LAPACK
#   Slate::elpa       the library that takes the place of ELPA, with its Fortran module
#
# No target brings an MPI, because each works with the one that the program links.

if(CMAKE_VERSION VERSION_LESS 3.13)
    set(Slate_FOUND FALSE)
    set(Slate_NOT_FOUND_MESSAGE "slate's package needs CMake 3.13 or later")
    return()
endif()

# The prefix follows this file, so the installation can be moved.
get_filename_component(Slate_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

function(slate_import name kind file)
    if(NOT TARGET Slate::${name} AND EXISTS "${Slate_PREFIX}/${file}")
        add_library(Slate::${name} ${kind} IMPORTED)
        set_target_properties(Slate::${name} PROPERTIES IMPORTED_LOCATION "${Slate_PREFIX}/${file}")
        cmake_parse_arguments(OF "" "" "FOLDERS;LIBRARIES;OPTIONS" ${ARGN})
        list(TRANSFORM OF_FOLDERS PREPEND "${Slate_PREFIX}/")
        set_property(TARGET Slate::${name} PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${OF_FOLDERS})
        set_property(TARGET Slate::${name} PROPERTY INTERFACE_LINK_LIBRARIES ${OF_LIBRARIES})
        set_property(TARGET Slate::${name} PROPERTY INTERFACE_LINK_OPTIONS ${OF_OPTIONS})
    endif()
endfunction()

slate_import(c SHARED lib/libslate_c.so FOLDERS include)
slate_import(fortran STATIC lib/libslate_fortran.a FOLDERS include LIBRARIES Slate::c)

# A program may call a drop-in's routines only through other libraries, and the linker must still keep the drop-in. The
# drop-in for ScaLAPACK calls three routines, which a static ScaLAPACK must put in the program where they can be seen.
slate_import(lapack SHARED lib/libslate_lapack_api.so OPTIONS "LINKER:--no-as-needed")
slate_import(scalapack SHARED lib/libslate_scalapack_api.so OPTIONS
    "LINKER:--no-as-needed,--export-dynamic,--undefined=blacs_gridinfo_,--undefined=blacs_get_,--undefined=pxerbla_")

slate_import(elpa_c SHARED elpa/lib/libslate_elpa.so FOLDERS elpa/include/elpa)
slate_import(elpa STATIC elpa/lib/libelpa_fortran.a FOLDERS elpa/include/elpa/modules LIBRARIES Slate::elpa_c)

foreach(component IN LISTS Slate_FIND_COMPONENTS)
    if(TARGET Slate::${component})
        set(Slate_${component}_FOUND TRUE)
    elseif(Slate_FIND_REQUIRED_${component})
        set(Slate_FOUND FALSE)
        set(Slate_NOT_FOUND_MESSAGE "The installation in ${Slate_PREFIX} has no library for Slate::${component}")
    endif()
endforeach()
