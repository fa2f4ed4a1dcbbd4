.PHONY: demo

demo: ## install what is missing, build, and encrypt a file (FILE=, or gostd itself) through a private daemon
	tools/install-packages build
	$(MAKE) all
	@tools/demo $(BUILD) $(if $(FILE),"$(FILE)")
