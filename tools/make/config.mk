# The default configuration is compiled in, which the compiler's dependency files do not record.
$(BUILD)/obj/daemon/config/config.o: conf/gostd.yaml
