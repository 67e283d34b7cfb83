package observe

import (
	"hawser.io/hawser/internal/cloud"
	"hawser.io/hawser/internal/provider/huawei/elb/mark"
	"hawser.io/hawser/internal/provider/huawei/model"
)

// Marks returns the cached load balancers and EIPs of any cluster's Services, and their listeners on existing load balancers.
func (p *Project) Marks() (all []cloud.Marked) {
	p.Balancers.Each(func(lb model.Balancer) { all = append(all, cloud.Marked{OwnedResource: p.summarizeBalancer(lb)}) })
	p.Listeners.Each(func(l model.Listener) {
		if lb, _ := p.Balancers.One(model.First(l.Balancers)); !mark.OnBalancer(lb).Of(mark.OnListener(l).Owner) {
			all = append(all, cloud.Marked{OwnedResource: p.summarizeListener(l), On: lb.ID})
		}
	})
	p.EIPs.Each(func(e model.EIP) {
		marked := cloud.Marked{OwnedResource: SummarizeEIP(e)}
		for _, lb := range p.boundTo(e) {
			marked.On = lb.ID
		}
		all = append(all, marked)
	})
	return cloud.OfServices(all)
}
