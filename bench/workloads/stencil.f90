! truth: an OpenMP program whose time is in the parallel loop of `relax`. Prints a checksum.
program stencil
  implicit none
  integer, parameter :: n = 600
  real(8), allocatable :: a(:, :), b(:, :)
  integer :: step
  allocate (a(n, n), b(n, n), source=0d0)
  a(1, :) = 1
  b = a
  do step = 1, 1500
    call relax(a, b)
    call relax(b, a)
  end do
  print '(f12.4)', sum(a)
contains
  subroutine relax(old, new)
    real(8), intent(in) :: old(n, n)
    real(8), intent(inout) :: new(n, n)
    integer :: i, j
    !$omp parallel do private(i)
    do j = 2, n - 1
      do i = 2, n - 1
        new(i, j) = (old(i - 1, j) + old(i + 1, j) + old(i, j - 1) + old(i, j + 1))/4
      end do
    end do
  end subroutine
end program
