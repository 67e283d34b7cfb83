package huawei

import (
	"cmp"
	"encoding/json"
)

const (
	shareOwn    = "PER"
	shareShared = "WHOLE"
)

// AddSharedBandwidth adds a bandwidth that EIPs can join with share_type WHOLE.
func (c *Cloud) AddSharedBandwidth(name string, size int) (Bandwidth, error) {
	return change(c, func() (Bandwidth, error) {
		bandwidth := Bandwidth{Meta: c.newMeta(false), Name: name, Size: size, ShareType: shareShared, ChargeMode: c.traits.chargeModes[0]}
		if err := c.checkBandwidth(bandwidth); err != nil {
			return Bandwidth{}, err
		}
		c.db.bandwidths.put(bandwidth)
		return bandwidth, nil
	})
}

func (c *Cloud) needBandwidth(id string) (Bandwidth, error) {
	return c.db.bandwidths.need(id, "VPC.0306", "Bandwidth")
}

func (c *Cloud) needSharedBandwidth(id string) (Bandwidth, error) {
	bandwidth, err := c.needBandwidth(id)
	return bandwidth, cmp.Or(err, check(bandwidth.ShareType == shareShared, "Bandwidth %s is not a shared one.", id))
}

// planBandwidth returns the shared bandwidth that an EIP joins, or a dedicated one that is not stored yet.
func (c *Cloud) planBandwidth(r *request, data json.RawMessage) (Bandwidth, error) {
	bandwidth := Bandwidth{ChargeMode: c.traits.chargeModes[0]}
	sent, err := decode(data, &bandwidth)
	// Only the EIP API insists on share_type. ELB infers it.
	if r.v3() && !sent.has("share_type") {
		bandwidth.ShareType = shareOwn
		if sent.has("id") {
			bandwidth.ShareType = shareShared
		}
	}
	if err = cmp.Or(err, sent.nonEmpty("id"), oneOf("share_type", bandwidth.ShareType, shareOwn, shareShared)); err != nil {
		return bandwidth, err
	}
	if bandwidth.ShareType == shareShared {
		shared, err := c.needSharedBandwidth(bandwidth.ID)
		return shared, cmp.Or(sent.require("id"), err)
	}
	bandwidth.Meta = c.newMeta(r.signed)
	return bandwidth, cmp.Or(sent.forbid("goes only with share_type WHOLE", "id"), sent.require("name", "size"), c.checkBandwidth(bandwidth))
}

func (c *Cloud) checkBandwidth(b Bandwidth) error {
	step := 1
	switch {
	case b.Size > 1000:
		step = 500
	case b.Size > 300:
		step = 50
	}
	return cmp.Or(
		checkPlainName("bandwidth name", b.Name),
		inRange("bandwidth size", b.Size, 1, c.traits.maxBandwidth),
		check(b.Size%step == 0, "Bandwidth size %d must be a multiple of %d.", b.Size, step),
		oneOf("charge_mode", b.ChargeMode, c.traits.chargeModes...),
	)
}

type bandwidthView struct {
	Bandwidth
	stamps
	Status string        `json:"status"`
	EIPs   []publicIPRef `json:"publicip_info"`
}

type publicIPRef struct {
	ID        string `json:"publicip_id"`
	Address   string `json:"publicip_address"`
	IPVersion int    `json:"ip_version"`
}

func refToEIP(e EIP) publicIPRef { return publicIPRef{e.ID, e.Address.String(), 4} }

func (c *Cloud) bandwidthView(r *request, b Bandwidth) bandwidthView {
	users := c.db.eips.with(onBandwidth(b.ID))
	return bandwidthView{b, c.stamps(r, b.Meta), "NORMAL", mapped(users, refToEIP)}
}

func (c *Cloud) listBandwidths(r *request) (reply, error) {
	return list(c, r, listing[Bandwidth]{key: "bandwidths", fields: "share_type"}, c.db.bandwidths.inIDOrder(), c.bandwidthView)
}

func (c *Cloud) showBandwidth(r *request) (reply, error) {
	bandwidth, err := c.needBandwidth(r.id())
	return reply{"bandwidth": c.bandwidthView(r, bandwidth)}, err
}

func (c *Cloud) updateBandwidth(r *request) (reply, error) {
	bandwidth, missing := c.needBandwidth(r.id())
	sent, err := r.unwrap("bandwidth", &bandwidth)
	if err = cmp.Or(missing, err, sent.only("name", "size", "charge_mode"),
		check(c.opts.Profile != OTC || !sent.has("charge_mode"), "Parameter charge_mode cannot be updated."),
		check(sent.has("name") || sent.has("size"), "One of name and size is required."), c.checkBandwidth(bandwidth),
	); err != nil {
		return nil, err
	}
	bandwidth.touch()
	c.db.bandwidths.put(bandwidth)
	return c.showBandwidth(r)
}
