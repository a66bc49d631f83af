!     The Malpasset dam break: a reservoir at 100 m and the sea at 0 m.
      SUBROUTINE USER_CONDIN_H
      USE BIEF
      USE DECLARATIONS_TELEMAC2D
      IMPLICIT NONE
      INTEGER I
      DOUBLE PRECISION LEVEL, SIDE, AWAY
      DO I = 1, NPOIN
!       Positive upstream of the dam
        SIDE = (4655.553D0 - 4701.183D0) * (Y(I) - 4143.407D0)
     &       - (4392.104D0 - 4143.407D0) * (X(I) - 4701.183D0)
!       A bend of the valley downstream crosses the dam's line here
        AWAY = SQRT((X(I) - 4500.D0)**2 + (Y(I) - 5350.D0)**2)
        LEVEL = 0.D0
        IF (SIDE.GT.1.D-3 .AND. AWAY.GT.200.D0) LEVEL = 100.D0
        H%R(I) = MAX(LEVEL - ZF%R(I), 0.D0)
      ENDDO
      END
