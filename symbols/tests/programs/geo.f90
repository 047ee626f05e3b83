module geo
  implicit none
  real, volatile :: sink
contains
  subroutine area(r)
    real, intent(in) :: r
    sink = r * r
  end subroutine
end module

subroutine ext(r)
  use geo
  real, intent(in) :: r
  call inner()
contains
  subroutine inner()
    call area(r + sink)
  end subroutine
end subroutine

program survey
  call ext(2.0)
end program
