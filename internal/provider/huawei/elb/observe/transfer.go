package observe

import (
	"maps"
	"slices"

	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/cloudapi/mirror"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/elb/state"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// One write transfers a load balancer: it gets the new owner's mark, and a note of the former owner. Its other objects
// get their marks one by one. This file shows each with the mark that it is about to get, so that the later stages of
// both owners need not know how far that has come.

// holding is what one Service has on one load balancer.
type holding struct {
	lb       model.Balancer
	owner    cloud.Owner
	transfer cloud.Transfer
	// listeners is set if the load balancer is someone else's. They carry the notes then.
	listeners []model.Listener
}

func holdingOf(lb model.Balancer) holding {
	return holding{lb: lb, owner: mark.OnBalancer(lb).Owner, transfer: cloud.ParseTransfer(lb.Description)}
}

func (h holding) description() string {
	if len(h.listeners) > 0 {
		return h.listeners[0].Description
	}
	return h.lb.Description
}

func (h holding) inherits(m mark.Mark) bool { return m.Present && h.transfer.CameFrom(m.Owner) }

// holdings returns those whose load balancer or listeners have the key.
func (p *Project) holdings(key mirror.Key) (found []holding) {
	for _, lb := range p.Balancers.Find(key) {
		found = append(found, holdingOf(lb))
	}
	return append(found, p.holdingsOf(p.Listeners.Find(key))...)
}

// holdingsOf returns the holdings that the listeners are part of. It skips a listener on its owner's own load balancer,
// and one that has been transferred with something else.
func (p *Project) holdingsOf(listeners []model.Listener) (found []holding) {
	for _, l := range listeners {
		m := mark.OnListener(l)
		lb, exists := p.Balancers.One(model.First(l.Balancers))
		if !exists || !m.Present || mark.OnBalancer(lb).Of(m.Owner) || holdingOf(lb).inherits(m) {
			continue
		}
		all := p.Listeners.Find(mirror.Under(lb.ID))
		givenAway := slices.ContainsFunc(all, func(other model.Listener) bool { return cloud.ParseTransfer(other.Description).CameFrom(m.Owner) })
		h := holding{lb: lb, owner: m.Owner}
		h.listeners = slices.DeleteFunc(all, func(other model.Listener) bool { return !mark.OnListener(other).Of(m.Owner) })
		h.transfer = state.TransferOn(h.listeners)
		if former := mark.FormerOwner(l.Description); former != "" {
			h.transfer.From = former
		}
		known := slices.ContainsFunc(found, func(o holding) bool { return o.lb.ID == lb.ID && o.owner.UID == m.UID && o.transfer == h.transfer })
		if !known && (!givenAway || h.transfer.From != "") {
			found = append(found, h)
		}
	}
	return found
}

func formerKey(digest string) mirror.Key { return mirror.Key("former/" + digest) }

func digestKey(digest string) mirror.Key { return mirror.Key("digest/" + digest) }

// transferKeys files a load balancer or listener under its former owner.
func transferKeys(description string) []mirror.Key {
	if former := mark.FormerOwner(description); former != "" {
		return []mirror.Key{formerKey(former)}
	}
	return nil
}

// inherited lists the objects that still have the mark of the holding's former owner.
func (p *Project) inherited(h holding) (moves []state.Move) {
	if h.transfer.From == "" || h.owner.Unknown() || h.transfer.CameFrom(h.owner) {
		return nil
	}
	key, here := digestKey(h.transfer.From), func(links []model.Ref) bool { return model.First(links) == h.lb.ID }
	add := func(kind state.Kind, id, label string, m mark.Mark, description, name string) {
		moves = append(moves, state.Move{Kind: kind, ID: id, Label: label, From: m.Owner, To: h.owner, Description: description, Name: name})
	}
	// A former owner that is served elsewhere keeps what is not attached here.
	elsewhere := slices.ContainsFunc(p.Balancers.Find(key), func(lb model.Balancer) bool { return lb.ID != h.lb.ID })
	var notes cloud.Transfer
	if len(h.listeners) > 0 {
		notes.From = h.transfer.From
	}
	for _, l := range p.Listeners.Find(key) {
		elsewhere = elsewhere || !here(l.Balancers)
		if here(l.Balancers) {
			add(state.KindListener, l.ID, l.Label(), mark.OnListener(l), mark.Reassign(l.Description, h.owner, notes), "")
		}
	}
	for _, pool := range p.Pools.Find(key) {
		if here(pool.Balancers) {
			add(state.KindPool, pool.ID, pool.Name, mark.OnPool(pool), mark.Reassign(pool.Description, h.owner, cloud.Transfer{From: h.transfer.From}), "")
		}
	}
	for _, e := range p.EIPs.Find(key) {
		if model.ByID(p.boundTo(e), h.lb.ID) != nil || !e.Bound() && !elsewhere {
			moves = append(moves, moveEIP(e, h.owner))
		}
	}
	goesAlong := func(id string) bool {
		return !elsewhere || slices.ContainsFunc(p.Listeners.Find(mirror.Under(id)), func(l model.Listener) bool { return here(l.Balancers) })
	}
	for _, g := range p.IPGroups.Find(key) {
		if goesAlong(g.ID) {
			moves = append(moves, moveIPGroup(g, h.owner))
		}
	}
	for _, c := range p.Certificates.Find(key) {
		if goesAlong(c.ID) {
			moves = append(moves, moveCertificate(c, h.owner))
		}
	}
	return moves
}

func moveEIP(e model.EIP, to cloud.Owner) state.Move {
	return state.Move{Kind: state.KindEIP, ID: e.ID, Label: e.Address, From: mark.OnEIP(e).Owner, To: to, Name: to.ShortMark()}
}

func moveIPGroup(g model.IPGroup, to cloud.Owner) state.Move {
	return state.Move{
		Kind: state.KindIPGroup, ID: g.ID, Label: g.ID, From: mark.OnIPGroup(g).Owner, To: to,
		Description: to.Mark(), Name: mark.ReassignName(g.Name, to),
	}
}

func moveCertificate(c model.Certificate, to cloud.Owner) state.Move {
	return state.Move{
		Kind: state.KindCertificate, ID: c.ID, Label: c.ID, From: mark.OnCertificate(c).Owner, To: to,
		Description: to.Mark(), Name: mark.ReassignName(c.Name, to),
	}
}

// newMarks holds the last move of each object, by id.
type newMarks map[string]state.Move

func (n newMarks) add(moves []state.Move) {
	for _, m := range moves {
		n[m.ID] = m
	}
}

// movesOf returns the marks that the Service has to write, in order, and the coming marks of all that it gains or loses.
func (p *Project) movesOf(s Service) (moves []state.Move, coming newMarks) {
	coming = newMarks{}
	for _, h := range p.holdings(formerKey(cloud.TransferDigest(s.Owner.UID))) {
		coming.add(p.inherited(h))
	}
	var own []holding
	for _, h := range p.holdings(mirror.Owned(s.Owner.UID)) {
		if h.transfer.From != "" {
			own, moves = append(own, h), append(moves, p.inherited(h)...)
		}
	}
	if s.Granted != nil {
		moves = p.take(s, own, moves)
	} else if !s.Release {
		moves = append(moves, p.underOtherClusterID(s.Owner, coming)...)
	}
	coming.add(moves)
	return moves, coming
}

// take returns the moves that make a granted candidate the Service's. unfinished are those of its own holdings.
func (p *Project) take(s Service, own []holding, unfinished []state.Move) []state.Move {
	g := s.Granted
	former := g.Summary.Owner
	decisive := state.Move{Kind: g.Kind, ID: g.Summary.ID, Label: g.Summary.ID, From: former, To: s.Owner}
	next := holding{lb: g.Balancer, owner: s.Owner, transfer: cloud.Transfer{From: cloud.TransferDigest(former.UID)}}
	description := g.Balancer.Description
	switch g.Kind {
	case state.KindEIP:
		e, _ := p.EIPs.One(decisive.ID)
		decisive, next, own = moveEIP(e, s.Owner), holding{}, nil
	case state.KindListener:
		l, _ := p.Listeners.One(decisive.ID)
		decisive.Label, description, next.listeners = l.Label(), l.Description, []model.Listener{l}
	default:
	}
	if g.Kind != state.KindEIP {
		decisive.Description = mark.Reassign(description, s.Owner, next.transfer)
	}
	decisive.Decides, decisive.Reason = true, g.Reason
	if g.Summary.Transfer.OfferedTo(s.Owner) && cloud.ParseTransfer(description).To != "" && s.Adopt == nil {
		decisive.Consent = g.Summary.Transfer.To
	}

	// A note has room for one former owner, so what an earlier transfer has left gets its mark first.
	var earlier []state.Move
	for _, h := range p.holdings(mirror.Owned(former.UID)) {
		if h.lb.ID == next.lb.ID {
			earlier = append(earlier, p.inherited(h)...)
		}
	}
	first := slices.Concat(unfinished, giveWay(own, g.Balancer.ID), earlier, []state.Move{decisive})
	for i := range first {
		first[i].First = true
	}
	rest := slices.DeleteFunc(p.inherited(next), func(m state.Move) bool { return m.ID == decisive.ID })
	for _, m := range earlier {
		m.From, m.To, m.Name = m.To, s.Owner, mark.ReassignName(m.Name, s.Owner)
		if notes := cloud.ParseTransfer(m.Description); notes.From != "" {
			m.Description = mark.Reassign(m.Description, s.Owner, next.transfer)
		} else if m.Description != "" {
			m.Description = mark.Reassign(m.Description, s.Owner, notes)
		}
		rest = append(rest, m)
	}
	return append(first, rest...)
}

// giveWay removes the note of an earlier transfer from the Service's other load balancers.
// The note is what tells the one that wins from the one that is released.
func giveWay(own []holding, winner string) (moves []state.Move) {
	for _, h := range own {
		if h.lb.ID == winner {
			continue
		}
		add := func(kind state.Kind, id, description string) {
			moves = append(moves, state.Move{
				Kind: kind, ID: id, Label: id, From: h.owner, To: h.owner,
				Description: mark.WithTransfer(description, cloud.Transfer{}), Reason: "load balancer " + winner + " takes its place",
			})
		}
		if len(h.listeners) == 0 {
			add(state.KindBalancer, h.lb.ID, h.lb.Description)
		}
		for _, l := range h.listeners {
			add(state.KindListener, l.ID, l.Description)
		}
	}
	return moves
}

// underOtherClusterID lists the Service's objects whose mark has an earlier id of its cluster.
// The diff corrects the descriptions of the other kinds.
func (p *Project) underOtherClusterID(owner cloud.Owner, lost newMarks) (moves []state.Move) {
	key := mirror.Owned(owner.UID)
	for _, e := range p.EIPs.Find(key) {
		if !mark.OnEIP(e).InCluster(owner.Cluster) {
			moves = append(moves, moveEIP(e, owner))
		}
	}
	for _, g := range p.IPGroups.Find(key) {
		if !mark.OnIPGroup(g).InCluster(owner.Cluster) {
			moves = append(moves, moveIPGroup(g, owner))
		}
	}
	for _, c := range p.Certificates.Find(key) {
		if !mark.OnCertificate(c).InCluster(owner.Cluster) {
			moves = append(moves, moveCertificate(c, owner))
		}
	}
	return slices.DeleteFunc(moves, func(m state.Move) bool { return lost[m.ID].ID != "" })
}

// transferred returns the coming marks of every object in the project.
func (p *Project) transferred() newMarks {
	var balancers []model.Balancer
	var listeners []model.Listener
	p.Balancers.Each(func(lb model.Balancer) {
		if mark.FormerOwner(lb.Description) != "" {
			balancers = append(balancers, lb)
		}
	})
	p.Listeners.Each(func(l model.Listener) {
		if mark.FormerOwner(l.Description) != "" {
			listeners = append(listeners, l)
		}
	})
	coming := newMarks{}
	for _, lb := range balancers {
		coming.add(p.inherited(holdingOf(lb)))
	}
	for _, h := range p.holdingsOf(listeners) {
		coming.add(p.inherited(h))
	}
	return coming
}

func (n newMarks) balancer(lb model.Balancer) model.Balancer {
	if m, moves := n[lb.ID]; moves {
		lb.Description = m.Description
	}
	return lb
}

func (n newMarks) listener(l model.Listener) model.Listener {
	if m, moves := n[l.ID]; moves {
		l.Description = m.Description
	}
	return l
}

func (n newMarks) pool(pool model.Pool) model.Pool {
	if m, moves := n[pool.ID]; moves {
		pool.Description = m.Description
	}
	return pool
}

func (n newMarks) eip(e model.EIP) model.EIP {
	m, moves := n[e.ID]
	if _, inAlias := cloud.ParseMark(e.Alias); moves && inAlias {
		e.Alias = m.Name
	} else if moves {
		e.BandwidthName = m.Name
	}
	return e
}

func (n newMarks) ipGroup(g model.IPGroup) model.IPGroup {
	if m, moves := n[g.ID]; moves {
		g.Description, g.Name = m.Description, m.Name
	}
	return g
}

func (n newMarks) certificate(c model.Certificate) model.Certificate {
	if m, moves := n[c.ID]; moves {
		c.Description, c.Name = m.Description, m.Name
	}
	return c
}

// owned returns the Service's objects of one kind, as they are once every mark has moved.
func owned[T model.Object](s Service, store *mirror.Store[T], withMark func(T) T) []T {
	found := store.Find(mirror.Owned(s.Owner.UID))
	if len(s.coming) == 0 {
		return found
	}
	found = cached(store, model.Distinct(slices.AppendSeq(model.IDs(found), maps.Keys(s.coming)))...)
	found = slices.DeleteFunc(found, func(object T) bool {
		m, moves := s.coming[object.Key()]
		return moves && m.To.UID != s.Owner.UID
	})
	for i, object := range found {
		found[i] = withMark(object)
	}
	return found
}
