# Any target, built for aarch64 and run under qemu. That checks results, not speed or Arm's memory ordering.
#   make arm-all                builds `all` in $(ARM_BUILD)
#   make arm-unit-NAME          builds and runs one Check suite
#   $(ARM_MAKE) TARGET          in a recipe, builds anything; $(ARM_RUN) PROGRAM runs it
ARM_BUILD   ?= $(BUILD)/aarch64
ARM_SYSROOT  = $(or $(shell tools/install-packages cross >&2 && tools/platform/fetch sysroot),$(error no aarch64 sysroot))

ARM_MAKE = sysroot=$(ARM_SYSROOT); \
           PKG_CONFIG_SYSROOT_DIR=$$sysroot PKG_CONFIG_LIBDIR=$$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig \
           $(MAKE) BUILD=$(ARM_BUILD) CC="aarch64-linux-gnu-gcc --sysroot=$$sysroot" AR=aarch64-linux-gnu-ar \
                   CUDA=no SANITIZE=
ARM_RUN  = qemu-aarch64 -cpu cortex-a57 -L $(ARM_SYSROOT)

arm-unit-%:
	+$(ARM_MAKE) $(ARM_BUILD)/tests/$*
	CK_TIMEOUT_MULTIPLIER=20 $(ARM_RUN) $(ARM_BUILD)/tests/$*

arm-%:
	+$(ARM_MAKE) $*
