.PHONY: demo

demo: ## install what is missing, build, and encrypt a file (FILE=, or gostd itself) through a private daemon
	tools/install-packages build
	@echo "Building, which takes a minute or two."
	$(MAKE) --silent all
	@tools/demo $(BUILD) $(if $(FILE),"$(FILE)")
