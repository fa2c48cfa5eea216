# Builds some of the examples against an installation:
#
#     cmake -S examples -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.13)
project(slate_examples C CXX Fortran)

set(MPI_CXX_SKIP_MPICXX TRUE)
find_package(MPI REQUIRED)
find_package(LAPACK REQUIRED)
find_library(SCALAPACK NAMES scalapack scalapack-openmpi scalapack-mpich REQUIRED)
find_package(Slate 0.1 REQUIRED COMPONENTS c fortran elpa lapack scalapack)

add_executable(generalized_c generalized.c)
target_link_libraries(generalized_c Slate::c MPI::MPI_C)

add_executable(generalized_fortran generalized.f90)
target_link_libraries(generalized_fortran Slate::fortran MPI::MPI_Fortran)

add_executable(elpa elpa.cc)
target_link_libraries(elpa Slate::elpa MPI::MPI_CXX)

add_executable(lapack_demo lapack_demo.f90)
target_link_libraries(lapack_demo Slate::lapack ${LAPACK_LIBRARIES})

add_executable(scalapack_demo scalapack_demo.f90)
target_link_libraries(scalapack_demo Slate::scalapack ${SCALAPACK} MPI::MPI_Fortran)
