name: pondear
build:
  cmake: .
  kconfig: zephyr/Kconfig
