# The gates of the bit-sliced Magma. They are kept in the tree, so that a cross build need run nothing.
.PHONY: circuits

$(BUILD)/find-circuits: $(call objects,tools/circuits) $(BUILD)/obj/daemon/gost/constants.o
	$(LINK)

circuits: $(BUILD)/find-circuits ## search again for the S-box circuits in cuda/resident/circuits.h
	$< > $(BUILD)/circuits.h
	mv $(BUILD)/circuits.h cuda/resident/circuits.h
